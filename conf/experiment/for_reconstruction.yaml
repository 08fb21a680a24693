# What to use on the folder dataset.root, if you build a 3D model. Needs the extra `colmap`.
dataset: scene
task: reconstruction
controls: [all, strongest]
sweeps:
  - selector=tracks budget=128,256,512
