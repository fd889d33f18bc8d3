"""DiAlign: the formula, its references, and the calibrated scorer."""
