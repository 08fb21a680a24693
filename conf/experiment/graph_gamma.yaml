# Graph paper, figure 8: mAP against the largest component kept, on Paris.
dataset: paris
detector: sift
encoder: bow
vocabulary: {size: 100000}
sweeps:
  - selector=graph selector.gamma=2,5,10,18,30,60,150,500,100000
  - selector=all
figures:
  - {title: "Figure 8: mAP against gamma", kind: line, y: map, x: selector.gamma}
  - {title: "Figure 8 for each landmark", kind: table, y: map, x: group}
  - {title: Points kept against gamma, kind: line, y: kept_fraction, x: selector.gamma}
