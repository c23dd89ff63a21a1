"""Clear parts, which a depth camera cannot measure: found by what they do to depth, and shaped by their silhouettes."""
