"""Tables and GIS layers in and out."""
