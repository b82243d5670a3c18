"""The learning problem: the model, the batches, the loss and the evaluation."""
