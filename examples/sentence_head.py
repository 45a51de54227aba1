"""A head for sentence embeddings, from a few labelled sentences.

SetFit asks three things of a head: `fit(embeddings, labels)` with the labels in a list,
`predict`, and `predict_proba`. Any firmline classifier has them, so with SetFit installed:

    SetFitModel(model_body=SentenceTransformer(NAME), model_head=MixupClassifier())

Run with a model's name, such as sentence-transformers/all-MiniLM-L6-v2, to embed with the
sentence-transformers package. Without one, hashed letter sequences stand in for a model.
"""

import sys

from sklearn.feature_extraction.text import HashingVectorizer

from firmline import MixupClassifier

# Written for this example.
TICKETS = {
    "billing": [
        "I was charged twice this month",
        "Please send the invoice for March",
        "Why did the price of my plan go up?",
        "I would like a refund of the last payment",
        "My card was charged but the invoice says unpaid",
        "Can I change the card that I pay with?",
    ],
    "delivery": [
        "My parcel has not arrived",
        "The courier left the parcel at the wrong address",
        "When will my order be shipped?",
        "The tracking page says delivered, but nothing came",
        "Can the delivery go to another address?",
        "The box arrived crushed",
    ],
    "login": [
        "I forgot my password",
        "The sign-in code never reaches my phone",
        "My account is locked",
        "The link to reset my password has expired",
        "I cannot sign in on my new laptop",
        "It logs me out of my account every few minutes",
    ],
}
NEW = ["You charged my card twice", "Where is my parcel?", "I need to reset my password"]


def embedder(name):
    if name is not None:
        from sentence_transformers import SentenceTransformer

        return SentenceTransformer(name).encode
    hasher = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 5), n_features=1024)
    return lambda sentences: hasher.transform(sentences).toarray().astype("float32")


embed = embedder(sys.argv[1] if len(sys.argv) > 1 else None)
sentences = [sentence for own in TICKETS.values() for sentence in own]
labels = [label for label, own in TICKETS.items() for _ in own]

head = MixupClassifier().fit(embed(sentences), labels)

predictions, chances = head.predict(embed(NEW)), head.predict_proba(embed(NEW))
for sentence, label, own in zip(NEW, predictions, chances, strict=True):
    print(f"{label:9} {own.max():.3f}  {sentence}")
