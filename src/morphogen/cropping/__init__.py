"""From a field of view to one sequence for each specimen: drift, detection, linking, cutting."""
