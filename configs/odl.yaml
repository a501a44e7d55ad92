# ODL: follows any kind of object by its motion and its appearance, also between detections.
tracker_type: odl # which tracker this file sets up
min_score: 0.6 # a weaker detection only continues a track; raise for fewer false tracks
max_gap: 60 # frames that a track outlives its last detection; raise for longer occlusions
