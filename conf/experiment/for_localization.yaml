# What to use on the folder dataset.root, if you locate new images in a stored map.
dataset: scene
task: localization
repeats: 1
draws: 1
sweeps:
  - selector=tracks,balanced budget=64,256,1024
