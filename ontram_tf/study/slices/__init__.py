"""The thesis's validation of DICOM against an older set of labelled JPG slices."""
