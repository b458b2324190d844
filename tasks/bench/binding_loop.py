"""llama-bench's loop, with its options and its progress lines, through the binding."""

import argparse
import sys

from llama_cpp import Llama


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-m", dest="model")
    parser.add_argument("-t", dest="threads", type=int)
    parser.add_argument("-p", dest="prompt", type=int)
    parser.add_argument("-n", dest="generated", type=int)
    parser.add_argument("--repetitions", type=int)
    parser.add_argument("--progress", action="store_true")
    args = parser.parse_args()

    model = Llama(args.model, n_threads=args.threads, n_threads_batch=args.threads, verbose=False)
    for repetition in range(args.repetitions):
        if repetition and args.progress:  # the first is the warm-up
            print(f"run {repetition}/{args.repetitions}", file=sys.stderr, flush=True)
        model.reset()
        model.eval(list(range(args.prompt)))
        for token in range(args.generated):
            model.eval([token])


if __name__ == "__main__":
    main()
