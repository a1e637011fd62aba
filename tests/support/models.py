# Stands for whatever JEVMEMORY_EMBEDDING_MODEL may name.
HUB_ENCODER = "Xenova/all-MiniLM-L6-v2"
