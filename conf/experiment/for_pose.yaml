# What to use on the folder dataset.root, if you find the motion between two images.
dataset: scene
task: pose
repeats: 1
draws: 1
sweeps:
  - selector=balanced,corners budget=256,512,1024
