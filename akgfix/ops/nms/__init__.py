"""BatchMultiClassNonMaxSuppression: its contract, its meaning, and two ways to loop over it."""
