# The cheapest ways to store less, a higher detector threshold and smaller images, against selectors
# at equal bytes. Those two thin every image, so the selectors do too. Works with any dataset.
dataset: vgg
detector: sift
apply_to: both
controls: []
sweeps:
  - detector.threshold=0.04,0.08,0.12,0.16,0.2
  - max_size=640,450,320,225,160
  - selector=strongest,learned budget=0.02,0.05,0.1,0.25,0.5
