# HPatches as glue-factory scores it: 108 sequences at 480 px on the shorter side, mutual nearest
# neighbours, PoseLib's RANSAC at 1 px, and the homography's AUC at 1, 3 and 5 px.
dataset: {name: hpatches, large: false, shorter_side: 480}
task: {name: matching, estimator: poselib, threshold: 1.0}
matcher: {name: exact, ratio: 1.0, mutual: true, root: true}
metric: {name: homography_auc, pixels: 1}
apply_to: both
repeats: 1
