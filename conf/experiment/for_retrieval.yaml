# What to use on the folder dataset.root, if you search a collection. With a subfolder for each object, add dataset=folder.
dataset: views
encoder: asmk
draws: 1
sweeps:
  - selector=useful,balanced budget=0.02,0.1,0.25
