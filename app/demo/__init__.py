"""`pyraface demo`: on drawn faces with the base install, or through training and export on two real portraits."""
