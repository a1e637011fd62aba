from memories.services.base import jobs


def run_due_jobs():
    """Do a worker's job in this thread, until no job is due. Returns how many ran."""
    count = 0
    while job := jobs.claim():
        jobs.run(job)
        count += 1
    return count
