from cicy_mlflow.workflows.train.run_metadata import get_model_name
from tests.support.matrices import write_records
from tests.support.training import create_job


def test_model_name_has_file_name_checksum_and_order(tmp_path, threefold_matrices):
    path = write_records(tmp_path / "my file's.jsonl", threefold_matrices[:100])
    job = create_job("linear", dataset=path, order="given")
    checksum = job.split_dataset.dataset.checksum
    assert get_model_name(job) == f"cicy-linear-my_file_s-{checksum[:8]}-given-h11"
