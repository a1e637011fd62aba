"""What every service stands on: access, inputs, the job queue, caches, loaded models and telemetry."""
