"""What cameras write: file names, metadata, lenses and radiometry."""
