"""The second stage's work on the strain, all of it kept in a folder beside the model.

`blocks` reads and whitens each stretch of a detector once. `weighing` cuts triggers from the
blocks and weighs them, and `overlays` cuts the best for the report. All three import the
follow-up's libraries, which take seconds to load.
"""

FOLDER = "model-strain"
