"""From a picture to the faces in it and their vectors. Nothing here keeps names."""
