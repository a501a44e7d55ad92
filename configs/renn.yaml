# ReNN: one id per person across cuts and absences, from a memory of their appearance.
tracker_type: renn # which tracker this file sets up
reid: auto # a re-identification backend, or a list; auto takes face and clothes for people
base: overlap # links boxes within a shot: overlap, odl, or one of Ultralytics' trackers
min_score: 0.5 # a weaker detection only continues a track; raise for fewer false ids
min_separation: 3 # deviations by which a match is nearer than strangers; raise for more caution
capacity: 10000 # embeddings kept of each cue; raise to remember more people
memory: # a file that keeps identities between runs; without one, nothing is written
forget_after: # seconds unseen after which an unnamed person is dropped; empty for never
