"""The activation hooks' templates. The recipe renders them with: python -m selector.hooks PREFIX"""
