# Graph paper, eq. 9: the gamma and n that keep the fewest points for each epsilon.
dataset: oxford
detector: sift
encoder: rootsift
vocabulary: {size: 100000}
sweeps:
  - selector=tuned_graph selector.epsilon=0.5,0.7,0.9
  - selector=graph
figures:
  - {title: "Eq. 9: points kept", kind: line, y: kept_fraction, x: selector.epsilon}
  - {title: "Eq. 9: mAP", kind: line, y: map, x: selector.epsilon}
