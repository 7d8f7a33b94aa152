"""A small video language model as a classifier that gives only names. docs/models.md explains it.

wherewhen-audit run --dataset folder --root clips --model examples/video_language_model.py:build --max-calls 3000
"""

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

MODEL = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
QUESTION = [{"type": "image"}, {"type": "text", "text": "Which sport is this? Answer in one word."}]


def build():
    device = "cuda" if torch.cuda.is_available() else "cpu"
    is_quick_in_bfloat16 = device == "cuda" or torch.cpu._is_avx512_bf16_supported()
    dtype = torch.bfloat16 if is_quick_in_bfloat16 else torch.float32
    model = AutoModelForImageTextToText.from_pretrained(MODEL, dtype=dtype).to(device)
    processor = AutoProcessor.from_pretrained(MODEL)
    prompt = processor.apply_chat_template([{"role": "user", "content": QUESTION}], add_generation_prompt=True)

    def ask(clip):
        """Its four frames go into one picture, two by two, which costs a quarter as much as four pictures."""
        sheet = clip.unflatten(1, (2, 2)).permute(1, 3, 2, 4, 0).flatten(2, 3).flatten(0, 1)
        picture = Image.fromarray((255 * sheet).round().byte().numpy())
        inputs = processor(text=prompt, images=[picture], do_image_splitting=False, return_tensors="pt")
        tokens = model.generate(**inputs.to(device, dtype), max_new_tokens=4, do_sample=False)
        return processor.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)

    def which_sport(video):  # RGB, (B, 3, T, H, W), in [0, 1]
        return [ask(clip) for clip in video]

    which_sport.num_frames, which_sport.resize, which_sport.input_size = 4, 224, 224
    which_sport.class_names = ["archery", "baseball", "soccer"]
    return which_sport
