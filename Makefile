PYTHON ?= python3.14
DATA ?= ../shared/data
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test lint results results-soop results-synthetic results-rivals results-coverage results-ct

demo: $(INSTALLED)
	$(BIN)/ontram demo

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# Each folder of results/ is copied from a whole result folder, which stays out of git.
SPREAD := --workers 2 --threads 1
AGGREGATES := coefficients coefficients_by_member comparisons members metrics polr_comparison
copy = mkdir -p results/$(1) && cp $(2) results/$(1)
keep = $(call copy,$(2),$(AGGREGATES:%=cohorts/$(1)/%.csv) cohorts/$(1)/figures/*.png)
SCORES = cohorts/$(1)/metrics.csv cohorts/$(1)/comparisons.csv
FIRST_SEED := cohorts/soop/comparison/seed-0

results: results-soop results-synthetic results-rivals results-coverage results-ct

results-soop: $(INSTALLED)
	$(BIN)/python data_prep/soop.py $(DATA)/soop cohorts/soop
	$(BIN)/python experiments/mrs_ordinal.py cohorts/soop $(SPREAD)
	$(BIN)/python experiments/soop_odd_half.py cohorts/soop/mrs_ordinal
	$(BIN)/python experiments/mrs_binary.py cohorts/soop --members 1 $(SPREAD)
	$(call keep,soop/mrs_ordinal,soop_mrs_ordinal)
	$(call keep,soop/mrs_binary,soop_mrs_binary)
	cp cohorts/soop/mrs_ordinal/odd-half/metrics.csv results/soop_mrs_ordinal/odd_half_metrics.csv
	cp cohorts/soop/mrs_ordinal/odd-half/comparisons.csv results/soop_mrs_ordinal/odd_half_comparisons.csv

results-synthetic: $(INSTALLED)
	$(BIN)/python data_prep/synthetic.py cohorts/synthetic --shape 16 16 12
	$(BIN)/python data_prep/synthetic.py cohorts/shuffled --shape 16 16 12 --shuffle-images
	$(BIN)/python experiments/event.py cohorts/synthetic --members 1 $(SPREAD)
	$(BIN)/python experiments/mrs_ordinal.py cohorts/synthetic --members 1 $(SPREAD)
	$(BIN)/python experiments/mrs_ordinal.py cohorts/shuffled --members 1 $(SPREAD)
	$(BIN)/python experiments/synthetic_recovery.py cohorts/synthetic/mrs_ordinal
	$(call keep,synthetic/event,synthetic_event)
	$(call keep,synthetic/mrs_ordinal,synthetic_mrs_ordinal)
	$(call keep,shuffled/mrs_ordinal,synthetic_mrs_ordinal_shuffled)
	cp cohorts/synthetic/mrs_ordinal/recovery.csv results/synthetic_mrs_ordinal

results-rivals: $(INSTALLED)
	$(BIN)/python data_prep/soop.py $(DATA)/soop cohorts/soop
	$(BIN)/python experiments/soop_comparison.py cohorts/soop $(SPREAD)
	$(BIN)/python experiments/soop_ct_networks.py cohorts/soop $(SPREAD)
	$(BIN)/python experiments/ablation.py cohorts/soop
	$(call copy,soop_comparison,$(call SCORES,soop/comparison))
	$(call copy,soop_comparison/seed_0,$(FIRST_SEED)/effects.csv $(FIRST_SEED)/calibration.csv $(FIRST_SEED)/figures/odds_ratios.png)
	$(call copy,soop_ct_networks,$(call SCORES,soop/ct_networks))
	$(call copy,soop_ablation,$(call SCORES,soop/ablation/scores))

results-coverage: $(INSTALLED)
	$(BIN)/python experiments/interval_coverage.py cohorts/coverage
	$(call copy,synthetic_coverage,cohorts/coverage/coverage.csv)

results-ct: $(INSTALLED)
	$(BIN)/python data_prep/ct_synthetic.py cohorts/ct
	for name in image_only occlusion hybrid; do \
		$(BIN)/python experiments/ct_$$name.py cohorts/ct --quick --pretrained download --threads 1 || exit; \
	done
	$(call copy,synthetic_ct,cohorts/ct/ct_*-quick/paper/*.csv)

$(INSTALLED): setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[dev]"
	touch $@
