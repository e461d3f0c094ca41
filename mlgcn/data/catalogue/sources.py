"""Where each benchmark is published."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Benchmark:
    """A data set that is published as ARFF or as a MATLAB file.

    Attributes:
        files: The SHA-256 of each file, by its URL: the whole, or the training and test parts.
        labels: Its label columns, as `load_dataset` takes them, unless the file marks them.
        abundances: Whether those columns hold amounts, in which case any above 0 is a positive.
    """

    files: dict[str, str]
    labels: int | str | None = None
    abundances: bool = False


_MULAN = (
    "https://raw.githubusercontent.com/tsoumakas/mulan/"
    "43f6389095ad71984264db4387a8074b22bc7d4a/data"
)
_BOOMER = (
    "https://media.githubusercontent.com/media/mrapp-ke/Boomer-Datasets/"
    "f7e13d57a83f95c00098252641d69f78a8d0c204"
)
_CHEN = (
    "https://raw.githubusercontent.com/ZesenChen/multi-label-dataset/"
    "5f20611a8d70aa0de7eb6edf6cf568d271ed0043"
)
_MLMF = (
    "https://raw.githubusercontent.com/SaltedPerson/MLMF/17de6c6bd9b9f37d1b3802b8916298b5f7dc7f01"
)
_MLC_TOOLBOX = (
    "https://raw.githubusercontent.com/KKimura360/MLC_toolbox/"
    "e7987792cc26a81028395a0761b65b2bc89364bd"
)
_MEKA = "https://raw.githubusercontent.com/Waikato/meka/f9ffe231e06ebaa75b4a95c5cdeb737419731621"

BENCHMARKS = {
    "emotions": Benchmark(
        {
            f"{_MULAN}/multi-label/emotions/emotions.arff": (
                "6f2f790047073d1293ac0872c0d55f2dc98b6177802fc96c6b66b309dfee1e4b"
            ),
        },
        labels=-6,
    ),
    "scene": Benchmark(
        {
            f"{_MULAN}/multi-label/scene/scene-train.arff": (
                "b53ba93bdf412de922e3960389bcee24744fa3e872ce610511fc1d750888b64d"
            ),
            f"{_MULAN}/multi-label/scene/scene-test.arff": (
                "ea38d20296b3ff7e220f477a3b802a9bcb2d768881fe6ee163efbc97ea527a42"
            ),
        },
        labels=-6,
    ),
    "water_quality": Benchmark(
        {
            f"{_MULAN}/multi-target/wq.arff": (
                "4a0906b4a51bf52c986790ddaf261ba51faa3da9cffe823badabd88d38d252fe"
            ),
        },
        labels=-14,
        abundances=True,
    ),
    "image": Benchmark(
        {
            f"{_BOOMER}/image.arff": (
                "cb96890b9785746efda51036688e49f2c1e32503a0d98fa163bf7c03ae764c3d"
            ),
        },
        labels="label[1-5]",
    ),
    "birds": Benchmark(
        {
            f"{_MULAN}/multi-label/birds/birds-train.arff": (
                "8f215db6ee163149901e753977f631ba8bea0e0e8e1abc42b234414822f8ae36"
            ),
            f"{_MULAN}/multi-label/birds/birds-test.arff": (
                "51ba6326d65ccdd7c755b6461280eb6d2769c7f59d8e12fd4250f91e6ca28326"
            ),
        },
        labels=-19,
    ),
    "cal500": Benchmark(
        {
            f"{_MULAN}/multi-label/cal500/cal500.arff": (
                "cfe6097ba5fd6e8584e54911ab9783dcab34e898446b7c9370c71d477eae56d3"
            ),
        },
        labels=-174,
    ),
    "enron": Benchmark(
        {
            f"{_MULAN}/multi-label/enron/enron.arff": (
                "d0889ef0576d4e7b5ec0df3b3e4760e476ac11a6e7d7ddeee4c4a34470dedf97"
            ),
        },
        labels=-53,
    ),
    "flags": Benchmark(
        {
            f"{_MULAN}/multi-label/flags/flags.arff": (
                "d3ed8b5683f1b27e68069aad2c29388bb57d4caa5041b559e646cc3854a0cd1e"
            ),
        },
        labels=-7,
    ),
    "genbase": Benchmark(
        {
            f"{_MULAN}/multi-label/genbase/genbase.arff": (
                "cb23052a49191e36e9a59cd661e97d79bed2e3f2583030a206692b57bf1e3671"
            ),
        },
        labels=-27,
    ),
    "medical": Benchmark(
        {
            f"{_MULAN}/multi-label/medical/medical.arff": (
                "ad0630a9a409ed0023c3bb56a0be7610b635c1ca185c6035e3b198b01167aac4"
            ),
        },
        labels=-45,
    ),
    "tmc2007": Benchmark(
        {
            f"{_MULAN}/multi-label/tmc2007/tmc2007-500.arff": (
                "3ea7e95dd80a78a3e7d521d77c3371bfef888da1d364b5a3bb71c7222ad7f013"
            ),
        },
        labels=-22,
    ),
    "bibtex": Benchmark(
        {
            f"{_MULAN}/multi-label/bibtex/bibtex-train.arff": (
                "8dcc9de6e0b2cebaec8c1f4fac78431adeeb73cfd3ab879b530a66d366e59174"
            ),
            f"{_MULAN}/multi-label/bibtex/bibtex-test.arff": (
                "9b03329cde64d3f994bdf7fbbac3f3b10fe185c311cb9ae725475f59c7f3f922"
            ),
        },
        labels=-159,
    ),
    "corel5k": Benchmark(
        {
            f"{_MULAN}/multi-label/corel5k/Corel5k-train-sparse.arff": (
                "19eb253c447144bea74ffa86b4731a56022addae2ba7d0aab72ad07fdc02e9b3"
            ),
            f"{_MULAN}/multi-label/corel5k/Corel5k-test-sparse.arff": (
                "e8f8e9cd052c43ba7bdfdf99d242f461fc8c2a03163466d921e576887b51d8a7"
            ),
        },
        labels=-374,
    ),
    "delicious": Benchmark(
        {
            f"{_MULAN}/multi-label/delicious/delicious-train.arff": (
                "030186cdb542ebdd32052fcdbb1ebe30115b3a22518c1b4b198c45eb827aebe1"
            ),
            f"{_MULAN}/multi-label/delicious/delicious-test.arff": (
                "2dfb01723a819914b0ca83361177ed413ce3f2169851d9f228d4692915d63944"
            ),
        },
        labels=-983,
    ),
    "arts": Benchmark(
        {
            f"{_CHEN}/arts.mat": (
                "18d584c069129d1f6ec3c7aebb7a8f02783b1c1316bc07efd14745c0f3cc45f3"
            ),
        },
    ),
    "recreation": Benchmark(
        {
            f"{_CHEN}/recreation.mat": (
                "984d8ebdca6f71c28506b275229a9b87ddff534e8274b195055ec5d6f53cd7fc"
            ),
        },
    ),
    "science": Benchmark(
        {
            f"{_CHEN}/science.mat": (
                "1096dc93f042604e7b4c037522a4c4423f10fc7dad6c072f98fdc929a48e3617"
            ),
        },
    ),
    "slashdot": Benchmark(
        {
            f"{_CHEN}/slashdot.mat": (
                "8467ff86fc090e4bc6247879a1c3d5486a6b9926cb10e8cc9b36b41eb2b7caa8"
            ),
        },
    ),
    "languagelog": Benchmark(
        {
            f"{_CHEN}/languagelog.mat": (
                "d909e2f6adc1730c9ec14839252ea461cf9cdfb0fda610bece05bf5ed050557a"
            ),
        },
    ),
    "rcv1": Benchmark(
        {
            f"{_CHEN}/rcv1subset1_top944.mat": (
                "b2ee886a52fc33753a246afd5025e5e1bc91be8bc95533798e9abf87974f8495"
            ),
        },
    ),
    "stackex_chess": Benchmark(
        {
            f"{_MLMF}/data/Stackex_chess.mat": (
                "9b3095c70298a8a04ddf13726bbe5edb84f94b98b032b25e096e7e3584ee633a"
            ),
        },
    ),
    "20ng": Benchmark(
        {
            f"{_MLC_TOOLBOX}/dataset/matfile/20NG.mat": (
                "c4601854d61d3275aa97f99e8154329b286d6a3bc2f9b031b0e1c44e97e7264d"
            ),
        },
    ),
    "imdb": Benchmark(
        {
            f"{_MEKA}/src/main/data/Imdb.arff.bz2": (
                "edc1eb0acbcd3d5864eb61f1ef9c13bd21fc098fb68412434ca06c07a10e1122"
            ),
        },
        labels=28,
    ),
}
