"""Small feed-forward networks, with the training algorithms of MATLAB and SPSS."""
