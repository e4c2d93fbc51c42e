"""The project's SQL models, as jobs for the pipeline."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from stagepost.core.errors import ContractError
from stagepost.pipeline.references import loads_after
from stagepost.pipeline.run import Run
from stagepost.pipeline.schedule import Job
from stagepost.report.log import LOG
from stagepost.sources.model import ModelSource, unknown_table
from stagepost.staging.models import Model, read_models
from stagepost.staging.models_catalog import SCHEMAS


def model_jobs(run: Run, tables: Sequence[str]) -> list[Job]:
    """A job for each model of the contract, whose tables are `tables`. Each comes after those that it reads."""
    models = _by_name(read_models(run.contract, run.store.folder), tables)
    owners = {name.casefold(): name for name in (*tables, *models)}
    reads = {name: _reads(run, model, owners) for name, model in models.items()}
    present, jobs = [*tables], []
    loading = {name for name in tables if _is_chosen(run, name)}
    for name in _in_order(models, reads):
        model, spec = models[name], models[name].header.spec
        lacking = [table for table, owner in reads[name].items() if owner not in present]
        if lacking and model.header.optional:
            LOG.info("%s is left out, as the contract has no table %s", model.label, ", ".join(lacking))
            continue
        # Where the source decides which tables there are, one that has gone must not stop the others.
        if lacking and not (run.contract.spec.source.include or run.contract.spec.source.is_api):
            raise ContractError(unknown_table(model, lacking[0], present))
        present.append(name)
        inputs = [owner for owner in reads[name].values() if owner in present]
        unloaded = [one for one in inputs if one not in loading and one not in run.store.states]
        if unloaded and name.casefold() not in map(str.casefold, run.options.tables):
            LOG.info("%s is left out until %s has been loaded", model.label, ", ".join(unloaded))
            continue
        if _is_chosen(run, name) or loading.intersection(inputs):
            loading.add(name)
        after = tuple(dict.fromkeys((*inputs, *loads_after(run.contract, name, spec, [*tables, *models]))))
        source = ModelSource(run.store, model, present)
        jobs.append(Job(name, spec, source, after, is_model=True, publish=model.header.publish))
    return jobs


def _by_name(models: Sequence[Model], tables: Sequence[str]) -> dict[str, Model]:
    taken = {name.casefold() for name in tables}
    for model in models:
        if model.name.casefold() in taken:
            raise ContractError(f"{model.label}: a table or another model is named '{model.name}'. Rename the file.")
        taken.add(model.name.casefold())
    return {model.name: model for model in models}


def _reads(run: Run, model: Model, owners: Mapping[str, str]) -> dict[str, str]:
    """Each table that the model names, and the job that fills it: "" where there is none."""
    reads = {}
    for schema, name in model.select.tables:
        if schema and schema not in (*SCHEMAS, "main"):
            reads[f"{schema}.{name}"] = ""
        else:
            reads[name] = owners.get(name.casefold()) or _parent(run, name, owners)
    return reads


def _parent(run: Run, child: str, owners: Mapping[str, str]) -> str:
    """A child table is named after its item's table, which is all there is to go by before the first load."""
    if found := run.store.find(child):
        return owners.get(found[0].name.casefold(), "")
    spec = run.contract.spec
    for folded, name in sorted(owners.items(), reverse=True):
        is_json = name in spec.tables and "json" in (spec.tables[name].from_ or "").casefold()
        if child.casefold().startswith(f"{folded}_") and (spec.source.is_api or is_json):
            return name
    return ""


def _is_chosen(run: Run, name: str) -> bool:
    if run.options.tables:
        return name.casefold() in map(str.casefold, run.options.tables)
    listed = run.contract.spec.tables.get(name)
    return listed.under(run.contract.spec.defaults).active if listed else True


def _in_order(models: Mapping[str, Model], reads: Mapping[str, Mapping[str, str]]) -> list[str]:
    graph = {name: [owner for owner in reads[name].values() if owner in models] for name in models}
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        circle = " -> ".join(models[name].label for name in reversed(error.args[1]))
        raise ContractError(f"These models read each other in a circle: {circle}.") from None
