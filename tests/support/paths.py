from pathlib import Path

PROJECT_ROOT = Path(__file__).parents[2]
READER_CASES = PROJECT_ROOT / "tests" / "data" / "reader_cases"
SAVED_MODELS = PROJECT_ROOT / "tests" / "data" / "saved_models"
PUBLISHED_DATA = PROJECT_ROOT.parent / "shared" / "data"
