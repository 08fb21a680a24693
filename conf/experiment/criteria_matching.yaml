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
  - title: "Figure 5: boat, KAZE"
    x: item
    y: [precision, matching_score, time_match_s]
    where: {detector: kaze, group: boat}
  - title: "Figure 6: graf, KAZE"
    x: item
    y: [precision, matching_score, time_match_s]
    where: {detector: kaze, group: graf}
  - title: "Figure 7: boat, SIFT"
    x: item
    y: [precision, matching_score, time_match_s]
    where: {detector: sift, group: boat}
  - title: "Figure 8: graf, SIFT"
    x: item
    y: [precision, matching_score, time_match_s]
    where: {detector: sift, group: graf}
