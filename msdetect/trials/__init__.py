"""Field trials: finding their plots in the imagery, numbering them and drawing them."""
