"""Diagnoses a PyTorch text classifier from its logits: DistilBERT, fine-tuned on the Stanford Sentiment Treebank.

    pip install torch transformers
    python examples/pytorch_classifier.py reviews.csv

The CSV has the columns `text` and `sentiment` ("positive" or "negative"). The first run downloads the model, 270 MB.
"""

import sys

import pandas as pd
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import trynext

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
ROWS = 600


def main(file: str) -> None:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    network = AutoModelForSequenceClassification.from_pretrained(MODEL).eval()

    def distilbert(batch: pd.DataFrame) -> pd.DataFrame:
        tokens = tokenizer(batch["text"].tolist(), padding=True, truncation=True, return_tensors="pt")
        with torch.inference_mode():
            return pd.DataFrame(network(**tokens).logits.numpy()).rename(columns=network.config.id2label)

    reviews = trynext.read_table(file)
    reviews = reviews.sample(min(ROWS, len(reviews)), random_state=0)
    X = pd.DataFrame({"text": reviews["text"], "words": reviews["text"].str.split().str.len()})
    X["contrast"] = X["text"].str.contains(r"\b(?:but|though|although|yet)\b")
    # A batch is padded to its longest text, so batches of like length run faster.
    X = X.sort_values("words")
    y = reviews["sentiment"].loc[X.index]
    evaluation = trynext.evaluate(distilbert, X, y, scoring="accuracy", by=["contrast", "words"])
    print(evaluation)
    print(f"Wrote {evaluation.save_html('distilbert.html')}")


if __name__ == "__main__":
    main(sys.argv[1])
