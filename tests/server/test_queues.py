import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from emocue.server.jobs import JobCancelledError
from emocue.server.queues import RequestQueue


def test_disconnect_stops_running_job_and_drops_waiting_job(tmp_path):
    queue = RequestQueue("requests", 2, ThreadPoolExecutor(1), tmp_path)
    has_started, events = threading.Event(), []

    def run_batches(job):
        events.append("started")
        has_started.set()
        for batch in range(2000):
            job.report_progress("Labelling", batch, 2000)
            time.sleep(0.01)
        events.append("finished")

    async def disconnect_both():
        disconnect = asyncio.Event()
        running = asyncio.create_task(queue.run_job(run_batches, disconnect.wait()))
        await asyncio.to_thread(has_started.wait, 60)
        with pytest.raises(JobCancelledError):
            await queue.run_job(run_batches, asyncio.sleep(0))
        disconnect.set()
        with pytest.raises(JobCancelledError):
            await running

    with ThreadPoolExecutor(1) as thread:  # Playwright may own this thread's event loop.
        thread.submit(asyncio.run, disconnect_both()).result()
    queue.executor.shutdown()
    assert events == ["started"]
