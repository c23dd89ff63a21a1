"""CUT (Park et al., 2020), the paper's method, which needs no pairs. It learns holes and noise, but no gross errors."""
