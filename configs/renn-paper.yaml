# MuFTiR, the ReNN paper as published: every face described on every frame, no box overlap.
tracker_type: renn-paper # which tracker this file sets up
reid: auto # the re-identification backend; `mot-plugins backends` lists them
min_score: 0.5 # weaker detections are ignored; raise for fewer false ids
max_ratio: 0.625 # nearest over second nearest distance (the paper's 1 / 1.6); raise to match more
capacity: 10000 # descriptors kept; raise to remember more people
