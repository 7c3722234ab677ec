"""Decide which text goes with which speech, by one Viterbi search of a graph with priced arcs.

As in Kaldi and k2, all that may not match is a state or an arc with a price:

- A garbage state between words skips text that nobody read, and absorbs speech that has no text.
  A stay in it is a *detour*, and one that is long enough to be believed is a *passage*.
- A number, or a `*`, is one label that accepts any frame.
- A tag or an ignored word has a free arc around it, and the blank accepts one that was said.

Prices are in *leads*, the nats by which this model's labels lead the blank. A frame that disagrees
with its label costs up to one lead.
"""
