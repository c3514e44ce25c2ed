"""What the routes are given besides their request."""

from typing import Annotated

from fastapi import Depends, Request

from msdetect.web.assistant_setup import AssistantSetup
from msdetect.web.fields import Fields
from msdetect.web.jobs import Jobs
from msdetect.web.project import ServedProject


async def _project(request: Request) -> ServedProject:
    return request.app.state.project


async def _jobs(request: Request) -> Jobs:
    return request.app.state.jobs


async def _fields(request: Request) -> Fields:
    return request.app.state.fields


async def _assistant(request: Request) -> AssistantSetup:
    return request.app.state.assistant


TheProject = Annotated[ServedProject, Depends(_project)]
TheJobs = Annotated[Jobs, Depends(_jobs)]
TheFields = Annotated[Fields, Depends(_fields)]
TheAssistant = Annotated[AssistantSetup, Depends(_assistant)]
