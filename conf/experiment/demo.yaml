# Both tasks on the embedded photographs, in under a minute.
pictures: 2
sweeps:
  - dataset=warped selector=criteria
  - dataset=warped selector=learned budget=0.1,0.25
  - dataset=warped selector=anms,strongest budget=0.1,0.25
  - dataset=views selector=graph
  - dataset=views selector=useful,strongest budget=0.1,0.25
