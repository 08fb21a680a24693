# The ranking selectors over a range of budgets: the place to start with a new dataset.
sweeps:
  - selector=learned,anms,largest,strongest budget=0.05,0.1,0.25,0.5
