# What to use on the folder dataset.root, if you match pairs of images.
dataset: warped
draws: 1
sweeps:
  - selector=learned,balanced budget=0.1,0.25,0.5
