"""Tables, imputation, scans, the volume store and the synthetic cohort."""
