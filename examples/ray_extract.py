"""Extracts a person from each row of CSV files with Ray Data, with one model for each actor."""

import argparse
import os

import pyarrow as pa
import ray
from pydantic import BaseModel, Field

import llamacpp_ext as lx


class Person(BaseModel):
    name: str = Field(description="The person's name")
    age: int = Field(ge=0, le=120, description="In years")


# Stated types keep the files alike, even one in which every row failed.
ADDED_COLUMNS = pa.schema({"name": pa.string(), "age": pa.int64(), "error": pa.string()})


class Extractor:
    def __init__(self, model: str, column: str, threads: int) -> None:
        self.llm = lx.Llama(model, n_ctx=2048, n_threads=threads, n_threads_batch=threads, verbose=False)
        self.column = column

    def __call__(self, batch: pa.Table) -> pa.Table:
        texts = [text or "" for text in batch[self.column].to_pylist()]
        try:
            outcomes = lx.extract(self.llm, texts, Person, max_tokens=64)
        except lx.Error as error:
            outcomes = error.results  # For each text, its result or its own error.
        rows = [each.value.model_dump() if isinstance(each, lx.Result) else {"error": str(each)} for each in outcomes]
        added = pa.Table.from_pylist(rows, ADDED_COLUMNS)
        return pa.table([*batch.columns, *added.columns], [*batch.column_names, *added.column_names])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=os.path.abspath, help="a GGUF file")
    parser.add_argument("input", help="a CSV file, or a folder of them")
    parser.add_argument("output", help="a folder for Parquet files")
    parser.add_argument("--column", default="text")
    parser.add_argument("--actors", type=int, default=1)
    parser.add_argument("--threads", type=int, default=1, help="for each actor")
    arguments = parser.parse_args()

    # An actor takes whole blocks, so a single file is split up to give each one work.
    rows = ray.data.read_csv(arguments.input).repartition(target_num_rows_per_block=256).materialize()
    people = rows.map_batches(
        Extractor,
        fn_constructor_args=(arguments.model, arguments.column, arguments.threads),
        batch_format="pyarrow",
        batch_size=64,
        num_cpus=arguments.threads,
        compute=ray.data.ActorPoolStrategy(size=arguments.actors),
    )
    people.write_parquet(arguments.output)


if __name__ == "__main__":
    main()
