"""Stacks of JPG or PNG slices, and their match with the DICOM that they were exported from."""
