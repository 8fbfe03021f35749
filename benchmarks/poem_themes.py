"""Measures how often poems keep to their theme, beside human poems.

    python -m benchmarks.poem_themes --data_dir DATA/poems [--split tune]

The judge is a naive Bayes classifier over characters, counted from the training poems whose titles
have one of the theme words. It shares nothing with the network. A poem is on theme if the judge
ranks its theme first. The theme word's own characters are no evidence, because a keyword is in its
poem by construction. The human poems are the dev poems with such titles.
"""

import argparse
from collections import Counter

import numpy as np
from tabulate import tabulate

from tfkg import poem
from tfkg.poem.data.sources import read_splits
from tfkg.poem.metrics import measure_distinct_bigrams
from tfkg.poem.prosody.scripts import to_simplified

# Each title word has model-written modern sentences: one to tune on, and then two to report.
THEMES = {
    "送": ("好朋友明天就要离开这座城市", "毕业了舍不得同学们", "在车站和老同事告别"),
    "中秋": ("八月十五全家一起看月亮", "吃着月饼盼团圆", "中秋节的晚上想家了"),
    "雪": ("早上起来外面一片白茫茫的大雪", "孩子们在堆雪人", "今年冬天的第一场雪"),
    "梅": ("寒冬里腊梅开了", "墙角的梅花真香", "不怕严寒的梅花"),
    "雨": ("窗外一直在下雨", "雷阵雨来得真快", "撑着伞走在雨中"),
    "挽": ("爷爷去世了我很难过", "悼念逝去的老师", "参加朋友的葬礼"),
    "寿": ("祝奶奶生日快乐健康长寿", "爸爸六十岁生日", "给外公过八十大寿"),
    "寺": ("周末去山里的庙里烧香", "参观一座古老的寺院", "和尚在禅房里念经"),
    "舟": ("坐船顺着江水往下走", "在湖上划船", "乘着帆船去远航"),
    "菊": ("秋天的菊花开得正好", "重阳节赏菊花", "院子里种满了黄色的菊花"),
    "竹": ("屋后有一片竹林", "竹子长得又高又直", "雨后的竹笋冒出来了"),
    "茶": ("泡一壶好茶慢慢喝", "品尝今年的新茶叶", "下午和朋友喝茶"),
    "塞": ("战士们守卫着边疆", "军人在沙漠里打仗", "边防哨所的士兵"),
    "田": ("农民在地里收庄稼", "乡下的农村生活", "今年的稻子大丰收"),
    "夜坐": ("半夜睡不着一个人发呆", "深夜失眠了", "晚上独自坐在灯下"),
    "春日": ("春天来了到处都是花", "天气暖和了去郊外踏青", "三月的阳光和柳树"),
    "读": ("在图书馆看了一天书", "读历史书的感想", "我喜欢阅读古人的文章"),
    "饮": ("和兄弟们一起喝酒", "聚会上大家都喝醉了", "干杯吧朋友"),
    "画": ("欣赏一幅山水画", "画家正在作画", "美术馆里的水墨画"),
    "除夜": ("大年三十晚上守岁", "过年了又长一岁", "除夕放鞭炮迎新年"),
}
SMOOTHING = 3000
"""Each theme's counts are mixed with this many characters of the whole corpus."""


def select_titled(poems):
    """(theme index, simplified text) of the regulated poems with exactly one theme word."""
    titles = to_simplified("\n".join(x.title.replace("\n", " ") for x in poems)).split("\n")
    for entry, title in zip(poems, titles, strict=True):
        found = [index for index, word in enumerate(THEMES) if word in title]
        if len(found) == 1 and entry.form:
            yield found[0], to_simplified(entry.text)


class ThemeJudge:
    def __init__(self, titled):
        counts = [Counter() for _ in THEMES]
        for theme, text in titled:
            counts[theme].update(set(text))
        characters = sorted(set().union(*counts))
        table = np.array([[count[c] for count in counts] for c in characters], float)
        background = table.sum(1, keepdims=True) / table.sum()
        scores = np.log((table + SMOOTHING * background) / (table.sum(0) + SMOOTHING))
        self.scores = dict(zip(characters, scores, strict=True))

    def is_on_theme(self, theme, text):
        characters = self.scores.keys() & set(text) - set(list(THEMES)[theme] + "，。")
        return bool(characters) and sum(self.scores[c] for c in characters).argmax() == theme

    def measure_rate(self, pairs):
        """The percentage on theme, with each theme weighted equally."""
        results = [[self.is_on_theme(t, x) for t, x in pairs if t == i] for i in range(len(THEMES))]
        return 100 * np.mean([np.mean(result) for result in results if result])


def write_poems(poet, split, count):
    """(theme index, poem) pairs by the kind of request."""
    sentences = slice(0, 1) if split == "tune" else slice(1, None)
    seed = 1000 * (split == "tune")
    return {
        "classical keyword": [
            (index, written.poem)
            for index, word in enumerate(THEMES)
            for written in poet.write(word, count=count, seed=seed)
        ],
        "modern sentence": [
            (index, written.poem)
            for index, texts in enumerate(THEMES.values())
            for text in texts[sentences]
            for written in poet.write(theme=text, count=count // len(texts[sentences]), seed=seed)
        ],
    }


def main(flags):
    train, dev = read_splits(flags.data_dir)
    judge, human = ThemeJudge(select_titled(train)), list(select_titled(dev))
    groups = write_poems(poem.load(flags.export_dir), flags.split, flags.count)
    groups["human, any form"] = human
    groups["human, 7x4"] = [(theme, text) for theme, text in human if len(text) == 32]
    rows = [
        {
            "": name,
            "poems": len(pairs),
            "on theme": judge.measure_rate(pairs),
            "distinct bigrams": measure_distinct_bigrams(text for _, text in pairs),
        }
        for name, pairs in groups.items()
    ]
    print(tabulate(rows, "keys", "github", floatfmt=".1f"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data_dir", required=True)
    parser.add_argument("--export_dir", default="saved_models/poem")
    parser.add_argument("--split", choices=("tune", "report"), default="report")
    parser.add_argument("--count", type=int, default=16, help="Poems for each theme")
    main(parser.parse_args())
