"""Many fits of one problem: along a grid, over folds or on subsamples."""
