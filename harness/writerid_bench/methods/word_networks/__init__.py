"""The `fragnet` and `gr_rnn` methods, which are the two networks of He and Schomaker."""
