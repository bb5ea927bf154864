"""A Celery application whose broker is the current folder. Run it to queue two tasks."""

import json
import os
import time
from pathlib import Path

import celery
import report

app = celery.Celery("tasks", broker="filesystem://")
app.conf.broker_transport_options = {"data_folder_in": ".", "data_folder_out": ".", "control_folder": "../control"}


@app.task(name="answer")
def answer():
    Path(f"../{os.getpid()}.draft").write_text(json.dumps(report.describe()))
    os.rename(f"../{os.getpid()}.draft", f"../{os.getpid()}.json")
    while len(list(Path("..").glob("*.json"))) < 2:  # so that each worker answers once
        time.sleep(0.05)


if __name__ == "__main__":
    answer.delay()
    answer.delay()
