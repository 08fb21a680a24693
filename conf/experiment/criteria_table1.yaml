# Criteria paper, table 1: images 2 to 6 as references against image 1, with KAZE.
dataset: {name: vgg, reversed: true}
detector: kaze
matcher: flann
repeats: 10
sweeps:
  - selector=criteria
figures:
  - title: "Table 1: each pair"
    kind: table
    x: item
    y: [keypoints_detected, keypoints_kept, matches, correct_matches, precision]
