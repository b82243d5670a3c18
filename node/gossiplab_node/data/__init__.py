"""Prepared data sets as workers use them: partitions, batches and augmentation."""
