# What each of the criteria paper's three criteria adds: each alone, each pair, and all three.
dataset: vgg
detector: kaze
sweeps:
  - selector=stability,uniqueness,saliency,criteria
  - selector=stability selector@then=uniqueness,saliency
  - selector=uniqueness selector@then=saliency
figures:
  - title: Ablation
    kind: table
    y: [keypoints_kept, precision, match_yield, repeatability, homography_auc_10px, time_select_s]
  - {title: Precision, y: precision}
