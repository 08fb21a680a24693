# Criteria paper, figures 5 to 8: all points against FS against the criteria, on FLANN and RANSAC,
# as means of 10 runs. The paper shows boat and graf; intervals need five sequences, so all are run.
dataset: vgg
matcher: flann
repeats: 10
draws: 1
sweeps:
  - detector=kaze,sift selector=all,fs,criteria
figures:
  - title: Means over all sequences
    kind: table
    y: [keypoints_kept, precision, repeatability, matching_score, time_match_s]
  - {title: "Figure 5: precision", x: item, y: precision, where: &figure5 {detector: kaze, group: boat}}
  - {title: "Figure 5: matching score", x: item, y: matching_score, where: *figure5}
  - {title: "Figure 5: time", x: item, y: time_match_s, where: *figure5}
  - {title: "Figure 6: precision", x: item, y: precision, where: &figure6 {detector: kaze, group: graf}}
  - {title: "Figure 6: matching score", x: item, y: matching_score, where: *figure6}
  - {title: "Figure 6: time", x: item, y: time_match_s, where: *figure6}
  - {title: "Figure 7: precision", x: item, y: precision, where: &figure7 {detector: sift, group: boat}}
  - {title: "Figure 7: matching score", x: item, y: matching_score, where: *figure7}
  - {title: "Figure 7: time", x: item, y: time_match_s, where: *figure7}
  - {title: "Figure 8: precision", x: item, y: precision, where: &figure8 {detector: sift, group: graf}}
  - {title: "Figure 8: matching score", x: item, y: matching_score, where: *figure8}
  - {title: "Figure 8: time", x: item, y: time_match_s, where: *figure8}
