"""Latent Dirichlet allocation for dense counts (Blei, Ng and Jordan, 2003)."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from writerid_bench.arrays import Matrix
from writerid_bench.methods.style_svm import variational


class DenseLda(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Batch variational Bayes, as in scikit-learn's `LatentDirichletAllocation`, but for this:

    - every update is a matrix product over all documents, which keep their state between passes;
    - it runs until a pass gains less than `tol` nats a token, and warns if `max_iter` comes first;
    - the priors are constants, so that a sweep of `n_components` sweeps nothing else.
    """

    def __init__(
        self,
        n_components: int = 10,
        *,
        doc_topic_prior: float = variational.PRIOR,
        topic_word_prior: float = variational.PRIOR,
        tol: float = 1e-6,
        max_iter: int = 10_000,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_components = n_components
        self.doc_topic_prior = doc_topic_prior
        self.topic_word_prior = topic_word_prior
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn the topics from a (documents, words) matrix of counts, and return this model."""
        counts = validate_data(self, X, dtype=np.float64, ensure_non_negative=True)
        shape = (self.n_components, counts.shape[1])
        start = check_random_state(self.random_state).gamma(2.0, 0.5, shape)
        self.components_, self.n_iter_ = variational.fit_topics(
            counts, start, self._priors, self.tol, self.max_iter
        )
        if self.n_iter_ >= self.max_iter:
            warnings.warn("LDA did not converge; raise max_iter.", ConvergenceWarning, stacklevel=2)
        return self

    def transform(self, X: ArrayLike) -> Matrix:
        """Return each document's topic proportions, which no other document affects."""
        return variational.topic_proportions(
            self._counts(X), self.components_, self.doc_topic_prior
        )

    def score(self, X: ArrayLike, y: None = None) -> float:
        """Return the variational lower bound on the log likelihood of the documents."""
        counts, topics = self._counts(X), self.components_
        documents = variational.fit_documents(counts, topics, self.doc_topic_prior)
        return variational.bound(counts, documents, topics, self._priors)

    def perplexity(self, X: ArrayLike) -> float:
        """Return the documents' perplexity per token, from the variational bound."""
        return float(np.exp(-self.score(X) / self._counts(X).sum()))

    def _counts(self, X: ArrayLike) -> Matrix:
        check_is_fitted(self)
        counts: Matrix = validate_data(
            self, X, dtype=np.float64, ensure_non_negative=True, reset=False
        )
        return counts

    @property
    def _priors(self) -> tuple[float, float]:
        return self.doc_topic_prior, self.topic_word_prior

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags
