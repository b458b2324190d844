from tasks.build.command import main
from tasks.workspace import run_task

run_task(main)
