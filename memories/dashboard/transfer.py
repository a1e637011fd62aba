"""The import and export page. The file stays in the browser between its preview and its import."""

import io
from collections import Counter
from dataclasses import asdict
from typing import IO, Any, cast
from uuid import UUID

from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.urls import path

from memories.dashboard.queries.focus import Focus
from memories.dashboard.shell import action, page, show
from memories.errors import InvalidInput, JevMemoryError
from memories.models.journal import Activity
from memories.services import transfer

ROWS_SHOWN = 200


@page
def import_and_export(request: HttpRequest, focus: Focus) -> HttpResponse:
    latest = transfer.latest_import(focus.access)
    return show(request, focus, "transfer/page.html", **(_describe(latest) if latest else {}))


@action
def start(request: HttpRequest, focus: Focus) -> HttpResponse:
    try:
        return _start(request, focus)
    except JevMemoryError as error:
        # In place of the last outcome, which would otherwise stand as if it were this file's.
        return show(request, focus, "transfer/refused.html", error=error)


def _start(request: HttpRequest, focus: Focus) -> HttpResponse:
    form = request.POST
    options = transfer.ImportOptions.parse(
        user_id=form.get("user_id", "").strip() or None,
        scope=form.get("scope", "").strip() or None,
        doubted=form.get("doubted") or None,
        date_order=form.get("date_order") or None,
        reassign="reassign" in form,
        force="force" in form,
        # The button's field follows the file, so a form that broke off can only preview.
        dry_run="store" not in form,
    )
    document = transfer.read_file(*_upload(request), options)
    status = transfer.start_import(focus.access, document, options)
    sample = transfer.first_facts(document) if options.dry_run else []
    return show(request, focus, "transfer/started.html", sample=sample, **_describe(status))


def _upload(request: HttpRequest) -> tuple[IO[bytes], str]:
    file, pasted = request.FILES.get("file"), request.POST.get("pasted", "")
    if file is None and not pasted.strip():
        raise InvalidInput("Choose a file or paste a list.")
    if file is not None and pasted.strip():
        raise InvalidInput("There is both a file and a pasted list. Clear one of them.")
    return (
        (io.BytesIO(pasted.encode()), "pasted") if file is None else (cast(IO[bytes], file), file.name or "")
    )


@page
def progress(request: HttpRequest, focus: Focus, import_id: UUID) -> HttpResponse:
    status = transfer.import_status(focus.access, import_id)
    return show(request, focus, "transfer/status.html", **_describe(status))


def _describe(status: transfer.ImportStatus) -> dict[str, Any]:
    skipped = status.report.skipped if status.report else []
    kinds = Counter(row.kind for row in skipped).most_common()
    activity = Activity.objects.filter(pk=status.id).first()
    return {
        "activity": activity,
        "status": status,
        "report": status.report,
        "kinds": kinds,
        "shown": f":{ROWS_SHOWN}",
    }


@page
def full_report(request: HttpRequest, focus: Focus, import_id: UUID) -> HttpResponse:
    status = transfer.import_status(focus.access, import_id)
    headers = {"Content-Disposition": 'attachment; filename="import-report.json"'}
    return JsonResponse(asdict(status), headers=headers, json_dumps_params={"indent": 1})


@page
def export(request: HttpRequest, focus: Focus) -> HttpResponseBase:
    form = request.GET.get("format", "jsonl")
    return transfer.export(focus.access, format=form, user_id=focus.user_id).as_download()


urlpatterns = [
    path("transfer/", import_and_export, name="transfer"),
    path("transfer/imports/", start, name="import"),
    path("transfer/imports/<uuid:import_id>/", progress, name="import-progress"),
    path("transfer/imports/<uuid:import_id>/report/", full_report, name="import-report"),
    path("transfer/export/", export, name="export"),
]
