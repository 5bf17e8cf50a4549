"""Leader election on a Lease, compatible with client-go's."""
